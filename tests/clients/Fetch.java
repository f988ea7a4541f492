// Fetch.java URL...: prints each.
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;

class Fetch {
	public static void main(String[] urls) throws Exception {
		HttpClient client = HttpClient.newHttpClient();
		for (String url : urls) {
			HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
			System.out.print(client.send(request, BodyHandlers.ofString()).body());
		}
	}
}
